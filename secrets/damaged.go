package secrets

import "context"

// Damaged names the stored secrets of ctx's profile that cannot be decrypted.
func (v *Vault) Damaged(ctx context.Context) ([]string, error) {
	_, ring, err := v.enter(ctx)
	if err != nil {
		return nil, err
	}
	return ring.damaged(), nil
}

// DamagedShared is Damaged for the shared secrets.
func (v *Vault) DamagedShared() []string { return v.shared.damaged() }

func (k *keyring) damaged() (names []string) {
	for _, listing := range k.list() {
		if entry, exists := k.get(listing.Name); exists && entry.value.reveal == nil {
			names = append(names, listing.Name)
		}
	}
	return names
}
