"""What an instructor does to an assignment: build it, verify it, and package it."""
