"""What the chat is drawn with."""
