"""What every test is made of: components, rounds, the protocol and the loop that runs it."""
