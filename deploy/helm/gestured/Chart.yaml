apiVersion: v2
name: gestured
description: Dynamic hand gesture recognition, with gateways and Triton scaled separately
version: 0.1.0
appVersion: 0.1.0
