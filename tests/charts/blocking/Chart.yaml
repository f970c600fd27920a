apiVersion: v2
name: blocking
version: 1.0.0
