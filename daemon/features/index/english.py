"""English words that carry no topic, and irregular forms that a stemmer misses."""

STOP_WORDS = frozenset(
    """
    a about above after again against all also am an and another any anything are aren as at be
    because been before being below between both but by can could couldn d did didn do does doesn
    doing don done down during each either else ever few for from further had hadn has hasn have
    haven having he her here hers herself him himself his how i if in into is isn it its itself
    just ll m many may me might more most much must my myself no nor not of off on once only onto
    or other our ours ourselves out over own please re s same shall she should shouldn so some
    something such t than that the their theirs them themselves then there these they this those
    through to too under until up upon us ve very was wasn we were weren what when where whether
    which while who whom whose why will with within would wouldn you your yours yourself
    """.split()  # noqa: SIM905
)

_IRREGULAR = """
    arise arose arisen, become became, begin began begun, bend bent, bind bound, bite bitten,
    blow blew blown, break broke broken, bring brought, build built, buy bought, catch caught,
    choose chose chosen, come came, deal dealt, dig dug, draw drew drawn, drink drank drunk,
    drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt, fight fought,
    find found, fly flew flown, forget forgot forgotten, freeze froze frozen, get got gotten,
    give gave given, go goes went gone, grow grew grown, hang hung, hear heard, hide hid hidden,
    hold held, keep kept, know knew known, lead led, learn learnt, leave left, lend lent,
    lose lost, make made, mean meant, meet met, overwrite overwrote overwritten, pay paid,
    rebuild rebuilt, rewrite rewrote rewritten, ride rode ridden, ring rang rung, rise risen,
    run ran, say said, see saw seen, seek sought, sell sold, send sent, shake shook shaken,
    shoot shot, show shown, shrink shrank shrunk, sing sang sung, sit sat, sleep slept,
    speak spoke spoken, spend spent, stand stood, steal stole stolen, stick stuck,
    swim swam swum, take took taken, teach taught, tear tore torn, tell told, think thought,
    throw threw thrown, understand understood, undo undid undone, wake woke woken,
    wear wore worn, win won, write wrote written,
    analysis analyses, child children, foot feet, half halves, index indices, man men,
    matrix matrices, mouse mice, person people, tooth teeth, vertex vertices, wife wives,
    woman women
"""
FORMS = {word: forms for forms in map(str.split, _IRREGULAR.split(",")) for word in forms}
