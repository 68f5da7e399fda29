package os

func Getenv(string) string { return "" }
