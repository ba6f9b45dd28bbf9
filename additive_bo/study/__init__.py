"""The record of trials and its rules, its storage, and the evaluation loop."""
