"""Tests that join a witness to its bets, and ready-made ones."""
