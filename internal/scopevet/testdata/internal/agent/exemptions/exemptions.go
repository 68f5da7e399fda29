package exemptions

import "os"

func accepted() {
	_ = os.Getenv("A") + os.Getenv("B") //scopevet:allow one reason covers the line
	go accepted()                       //scopevet:allow any rule can be exempted
}

func rejected() {
	go rejected() /* want `a go statement` `gives no reason` */ //scopevet:allow
	rejected()    /* want `exempts nothing` */                  //scopevet:allow nothing is wrong here

	/* want `exempts nothing` */ //scopevet:allow the line above does not count
	go rejected()                // want `a go statement`

	go rejected() /* want `a go statement` */ //scopevet:allowed is another word
}
