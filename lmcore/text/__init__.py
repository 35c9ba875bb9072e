"""From files to arrays of word ids."""
