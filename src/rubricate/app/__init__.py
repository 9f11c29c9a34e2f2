"""The command line, HTTP API and Streamlit pages: they parse, call the public API and render."""
