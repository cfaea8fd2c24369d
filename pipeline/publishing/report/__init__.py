"""report.html: one self-contained page about a build, made from its manifest and the previous one."""
