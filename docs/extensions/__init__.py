"""The Sphinx extensions that build the manual from the files of the checkout."""
