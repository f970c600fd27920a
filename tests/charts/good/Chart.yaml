apiVersion: v2
name: good
version: 1.0.0
