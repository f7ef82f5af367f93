"""The interfaces that come with the analyzer."""
