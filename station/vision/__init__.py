"""The image processing: locators, steps, image checks, tools and models. It knows nothing of recipe files."""
