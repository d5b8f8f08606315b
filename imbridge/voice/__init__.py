"""Speech to text on this machine. Only a child process imports the libraries for it."""
