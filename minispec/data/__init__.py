"""The bundled library, as batch files. README.md here gives the credits."""
