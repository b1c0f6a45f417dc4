"""Makes samples of rows. Tables, Hugging Face sets and TFDS sets share this."""
