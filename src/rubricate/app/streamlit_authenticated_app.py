"""The script that Streamlit runs once, to serve `streamlit_app.py` behind a password."""

import json
import os
import sys
from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware

from rubricate.app.authentication import AuthenticationMiddleware, SessionStore
from rubricate.app.session import open_workspace
from rubricate.app.streamlit_server import PASSWORD_VARIABLE

_arguments = json.loads(sys.argv[-1])
_workspace = open_workspace(_arguments["directory"], _arguments["encoder"], _arguments["device"])
_sessions = SessionStore(_workspace.directory, os.environ[PASSWORD_VARIABLE])

app = st.App(
    Path(__file__).with_name("streamlit_app.py"),
    middleware=[Middleware(AuthenticationMiddleware, _sessions)],
)
