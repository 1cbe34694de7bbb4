"""Tests that join a witness, a null and a way of betting."""
