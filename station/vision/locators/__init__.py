"""The locators, which find the part in a frame. Each kind of locator is one file."""
