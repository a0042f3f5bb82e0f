"""The terms by which a prompt and a memory are compared, in English and in Chinese.

The lists are model-labelled, and hold nothing of any one project.
"""

import re
from functools import lru_cache

from aura.daemon.features.index.english import FORMS, STOP_WORDS
from aura.daemon.features.index.words import UNSPACED_RUN, humps, pairs, split, stem

# What nearly every coding task involves. The words of one line count as the same term.
_WORK = """
    test testing unittest coverage 测试 单测 用例
    bug defect regression broken 缺陷 故障
    fix repair 修复 修好 修掉
    commit 提交
    push 推送
    pr 拉取请求 合并请求
    review reviewer feedback 评审 审查 审核 反馈
    comment 注释 评论
    lint linter 静态检查
    format formatter fmt 格式化
    refactor cleanup simplify 重构 简化 清理
    code codebase 代码
    function method func helper 函数 方法
    parameter argument param 参数
    type 类型
    error exception 错误 异常 报错
    log logging 日志
    doc documentation readme 文档
    plan design spec 计划 设计 方案
    branch 分支
    merge rebase 合并 变基
    dependency library 依赖
    build compile 构建 编译
    duplicate duplication 重复
    repo repository 仓库
"""
_SAME = """
    config configuration configure setting 配置 设置
    folder directory dir 目录 文件夹
    database db 数据库
    delete remove 删除 删掉 移除
    deploy deployment 部署 上线
    production prod 生产
    migrate migration 迁移
    release publish 发布 发版
    backup 备份
    auth authentication login 认证 登录
    environment env 环境
    secret credential password 密钥 密码 凭据
"""
# Words of ordinary talk, which say little about a prompt's topic however few memories have them.
_PLAIN = """
    able actually add already always ask back bad best better call case change check come create
    current different easy end even every exact example explain file find first get give go good
    great guess happen help idea instead keep know last leave let like line look lot make maybe
    mean need never new next now ok okay old one open option output part place possible problem
    put question read real really reason right run say see seem set show start still stuff sure
    take tell thank thing think time try two understand update use user want way well without
    wonder work write wrong yeah yes yet
    一下 一个 一些 一样 一条 不会 不是 不能 不要 不用 为什么 之前 之后 什么 他们 以及 使用 其他 出来
    刚才 创建 可以 可能 名字 告诉 因为 如何 如果 它们 完全 就是 已经 应该 当前 怎么 情况 意思 我们
    所以 所有 文件 时候 是不是 有没有 东西 查看 检查 每个 没有 添加 然后 现在 用户 直接 看看 知道
    确认 觉得 解释 输出 运行 还是 这个 这些 这样 这里 那个 那些 通过 里面 问题 需要 只有 或者 但是
"""
# A pair of Chinese characters with one of these in it is rarely a word.
_PARTICLES = re.compile("[的了吗呢吧啊呀嘛么是在和与或把被给我你他她它们这那就都也还很个而]")
_PHRASES = re.compile(r"\b(?:pull|merge)[ -]requests?\b", re.IGNORECASE)


def _root(word: str) -> str:
    word = word.lower()
    return stem(FORMS.get(word, (word,))[0]) if word.isascii() else word


def _groups(lines: str) -> dict[str, str]:
    groups = (list(map(_root, line.split())) for line in lines.strip().splitlines())
    return {word: group[0] for group in groups for word in group}


WORK = frozenset(_groups(_WORK).values())
PLAIN = frozenset(map(_root, _PLAIN.split()))
_TERM_OF = _groups(_WORK) | _groups(_SAME) | {"prs": "pr"}
_KNOWN = sorted((word for word in (*_TERM_OF, *PLAIN) if not word.isascii()), key=len)
_KNOWN_CHINESE = re.compile(f"({'|'.join(reversed(_KNOWN))})")


def _unspaced(run: str) -> list[str]:
    """Cut out the known words, and take each pair of the characters that remain."""
    pieces = _KNOWN_CHINESE.split(run)
    rest = (part for piece in pieces[::2] for part in _PARTICLES.split(piece))
    return [*pieces[1::2], *(pair for part in rest for pair in pairs(part))]


@lru_cache(maxsize=8192)
def _terms_of(word: str) -> tuple[str, ...]:
    if UNSPACED_RUN.match(word):
        found = _unspaced(word)
    else:
        parts = [word] if word.islower() or word == "PRs" else humps(word)
        words = (each.lower() for each in dict.fromkeys((word, *parts)))
        found = [_root(each) for each in words if each not in STOP_WORDS and len(each) > 1]
    return tuple(_TERM_OF.get(term, term) for term in found)


def terms(text: str) -> list[str]:
    """Return a text's terms in order, with repeats."""
    return [term for word in split(_PHRASES.sub("pr", text)) for term in _terms_of(word)]
