package execabs

func Command(string) {}
