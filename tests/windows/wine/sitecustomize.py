"""Wine 8 lacks the call behind psutil's `Process.exe()`. This supplies it, under wine alone."""

import ctypes

from psutil import _psutil_windows

_QUERY_LIMITED_INFORMATION = 0x1000


def _program_of(pid):
    kernel = ctypes.windll.kernel32
    if not (process := kernel.OpenProcess(_QUERY_LIMITED_INFORMATION, False, pid)):
        raise ProcessLookupError(pid)
    name, size = ctypes.create_unicode_buffer(1024), ctypes.c_ulong(1024)
    kernel.QueryFullProcessImageNameW(process, 0, name, ctypes.byref(size))
    kernel.CloseHandle(process)
    return name.value


_psutil_windows.proc_exe = _program_of
