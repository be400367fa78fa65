"""Finding the people in a text, as spans, and writing the text again from them."""
