package exemptions

func inTest() {
	go inTest() /* want `exempts nothing` */ //scopevet:allow tests need none
}
