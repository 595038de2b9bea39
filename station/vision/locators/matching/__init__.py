"""How the locator `pattern` learns a part from one picture, and finds it again by its edges."""
