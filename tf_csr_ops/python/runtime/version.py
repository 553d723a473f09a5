"""The version of this package. The build reads it from this file too."""

VERSION = "0.2.0"
