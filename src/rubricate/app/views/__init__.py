"""The Streamlit pages. They call the workspace and the public API, and render the results."""
