"""Small helpers that know nothing about recommending."""
