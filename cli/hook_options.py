"""Parses the options of `aura hook` and `aura mcp` without click, which is slow to import."""

OPTIONS = ("--host", "--home", "--workspace")


def parse(arguments: list[str]) -> dict[str, str]:
    """Return the values of `--name VALUE` and `--name=VALUE`. Raise ValueError for any other."""
    options: dict[str, str] = {}
    rest = iter(argument for argument in arguments if argument != "--json")
    for argument in rest:
        name, _, value = argument.partition("=")
        if name not in OPTIONS:
            raise ValueError(f"There is no option {argument}.")
        if not (value := value or next(rest, "")):
            raise ValueError(f"{name} needs a value.")
        options[name[2:]] = value
    return options
