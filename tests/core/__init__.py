"""These tests run in CPython and again in Pyodide, so they import only what the site ships."""
