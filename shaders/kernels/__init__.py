"""The kernels, one module a subject. The build emits every variant of every kernel found here."""
