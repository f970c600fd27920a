apiVersion: v2
name: clashing
version: 1.0.0
