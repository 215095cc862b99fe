"""Studies made of many fits: choosing k, sweeping parameters and comparing devices."""
