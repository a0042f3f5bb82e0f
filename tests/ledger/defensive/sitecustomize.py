"""With this folder on PYTHONPATH, every connection is in SQLite's defensive mode, as on macOS."""

import _sqlite3
import ctypes
import sqlite3
import sys

DEFENSIVE = 1010  # SQLITE_DBCONFIG_DEFENSIVE

if sys.version_info >= (3, 12):
    _connect = sqlite3.connect

    def connect(*arguments, **options):
        db = _connect(*arguments, **options)
        db.setconfig(DEFENSIVE, True)
        return db

    sqlite3.connect = connect
else:
    _file = "sqlite3" if sys.platform == "win32" else getattr(_sqlite3, "__file__", None)
    _library = ctypes.CDLL(_file)
    _library.sqlite3_db_config.argtypes = (ctypes.c_void_p, ctypes.c_int)

    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
    def _on_open(db, error, routines):
        return _library.sqlite3_db_config(db, DEFENSIVE, 1, None)

    _library.sqlite3_auto_extension(_on_open)
