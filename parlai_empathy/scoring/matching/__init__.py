"""Tell which example each row answers, or refuse the rows."""
