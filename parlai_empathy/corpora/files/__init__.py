"""Find, download and read files, whatever corpus or table they hold."""
