"""The workbench's Git operations. A repository runs one changing command at a time."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.library import Library
from aura.daemon.core.links import git_folder
from aura.daemon.features.workbench import git_history
from aura.daemon.features.workbench import git_status as status
from aura.daemon.features.workbench.git_jobs import Job, command_for
from aura.daemon.features.workbench.output import Output, wait_for_news
from aura.schema.errors import Refused
from aura.schema.git import (
    Branches,
    CommitDetails,
    Commits,
    GitBranches,
    GitDiff,
    GitJob,
    GitLog,
    GitOutput,
    GitRun,
    GitShow,
    GitState,
    GitStatus,
    Patch,
)


@cache
def _jobs(library: Library) -> dict[Path, Job]:
    return {}


def top_of(call: Call) -> Path:
    if found := call.root and git_folder(call.folder.resolve()):
        return found[0]
    raise Refused("not_a_repository", f"{call.folder} is not in a Git repository. Run `git init`.")


async def git_status(call: Call, request: GitStatus) -> GitState:
    return await asyncio.to_thread(status.status, top_of(call))


async def git_branches(call: Call, request: GitBranches) -> Branches:
    return await asyncio.to_thread(git_history.branches, top_of(call))


async def git_diff(call: Call, request: GitDiff) -> Patch:
    return await asyncio.to_thread(git_history.diff, top_of(call), request)


async def git_log(call: Call, request: GitLog) -> Commits:
    return await asyncio.to_thread(git_history.log, top_of(call), request.limit)


async def git_show(call: Call, request: GitShow) -> CommitDetails:
    return await asyncio.to_thread(git_history.show, top_of(call), request.commit)


async def git_run(call: Call, request: GitRun) -> GitJob:
    top, jobs = top_of(call), _jobs(call.library)
    if request.action == "cancel":
        if last := jobs.get(top):
            await asyncio.to_thread(last.end)
        return GitJob(command=str(last.command) if last else "")
    command = await asyncio.to_thread(command_for, top, request)
    if (last := jobs.get(top)) and last.output.exit_code is None:
        raise Refused("git_running", f"`{last.command}` is still running. Wait, or cancel it.")
    job = jobs[top] = Job(command, Output())
    try:
        await asyncio.to_thread(job.start, top, call.library.umask)
    except Exception:
        del jobs[top]
        raise
    return GitJob(command=str(command))


def is_running(call: Call) -> bool:
    job = _jobs(call.library).get(top_of(call))
    return job is not None and job.output.exit_code is None


async def git_output(call: Call, request: GitOutput) -> GitJob:
    if not (job := _jobs(call.library).get(top_of(call))):
        return GitJob()
    await wait_for_news([(job.output, request.offset)], call.library.stopping)
    return GitJob(command=str(job.command), chunk=job.output.read(request.offset))


@asynccontextmanager
async def service(library: Library) -> AsyncIterator[None]:
    try:
        yield
    finally:
        await asyncio.gather(*(asyncio.to_thread(job.end) for job in _jobs(library).values()))


HANDLERS: Handlers = {
    GitStatus: git_status,
    GitBranches: git_branches,
    GitDiff: git_diff,
    GitLog: git_log,
    GitShow: git_show,
    GitRun: git_run,
    GitOutput: git_output,
}
