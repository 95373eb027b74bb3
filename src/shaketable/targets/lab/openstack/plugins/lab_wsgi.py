"""Loads $LAB_WSGI under gunicorn, whose arguments oslo.config would otherwise take for its own."""

import importlib
import os
import sys

del sys.argv[1:]
application = importlib.import_module(os.environ["LAB_WSGI"]).application
