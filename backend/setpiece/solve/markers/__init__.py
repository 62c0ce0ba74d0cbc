"""Printed square markers: real scale, and cameras where nothing else can be matched."""
