package app

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bulkhead/api"
	"bulkhead/internal/store"
)

func (d *doctor) checkNodes(ctx context.Context) {
	if !d.db.Shared() {
		return
	}
	peers, err := d.db.Peers(ctx)
	var leases []store.Lease
	if err == nil {
		leases, err = d.db.Leases(ctx, "")
	}
	if err != nil {
		d.fail("nodes", err, "see to the database first")
		return
	}
	live, versions := map[string]bool{}, map[string]bool{}
	var serving []string
	for _, peer := range peers {
		if peer.Expired {
			d.warn("nodes", "node "+peer.Name+" has fallen silent and lost its lease", "read that node's log, and start it again; any live node takes its profiles")
			continue
		}
		if live[peer.ID] = true; peer.Serving {
			serving, versions[peer.Version] = append(serving, peer.Name+" ("+peer.Version+")"), true
		}
	}
	switch {
	case len(serving) == 0:
		return // which the command says
	case len(versions) > 1:
		d.warn("nodes", "their versions differ: "+strings.Join(serving, ", "), "finish the upgrade by restarting the older ones with the newer Bulkhead")
	default:
		d.sound("nodes", "serving: %s", strings.Join(serving, ", "))
	}
	var unheld []string
	for _, lease := range leases {
		if !live[lease.Node] {
			unheld = append(unheld, lease.Profile)
		}
	}
	if len(unheld) > 0 {
		d.found = append(d.found, api.Diagnosis{Check: "nodes", Level: api.Failure, Profiles: unheld, Detail: "no live node holds the profile, so its bots and jobs stand still",
			Fix: "wait for one --lease-ttl; if it stays so, read the logs of the nodes in `bulkhead nodes`"})
	}
	if !d.offline {
		d.checkSharing(ctx, slices.DeleteFunc(peers, func(p store.Peer) bool { return p.Expired || !p.Serving || p.ID == d.db.Node() }))
	}
}

const (
	topicMarker  = "doctor.marker"
	markerPrefix = ".doctor-"
	markerSeen   = "seen"
)

// checkSharing asks the other nodes whether they see a file that lies among the workspaces for a moment.
func (d *doctor) checkSharing(ctx context.Context, others []store.Peer) {
	if len(others) == 0 {
		return
	}
	dir := d.folder.path(workspacesFolder)
	_ = os.Mkdir(dir, 0o700) // if it is not there afterwards, the next step says why
	marker, err := os.CreateTemp(dir, markerPrefix)
	if err != nil {
		d.fail("workspaces", err, fixOwner)
		return
	}
	_ = marker.Close() // it is empty
	defer os.Remove(marker.Name())
	for _, peer := range others {
		switch answer, err := d.node.Ask(ctx, peer.ID, topicMarker, []byte(filepath.Base(marker.Name()))); {
		case err != nil:
			d.warn("workspaces", fmt.Sprintf("cannot tell whether node %s shares them: %v", peer.Name, err), "read that node's log, and try again")
		case string(answer) == markerSeen:
			d.sound("workspaces", "node %s shares them", peer.Name)
		default:
			d.warn("workspaces", "node "+peer.Name+" has a folder of its own, so a profile that moves leaves its files behind", "mount one shared volume at "+dir+" on every node")
		}
	}
}

func (a *App) answerMarker(_ context.Context, name []byte) []byte {
	if strings.HasPrefix(string(name), markerPrefix) && a.folder.has(filepath.Join(workspacesFolder, filepath.Base(string(name)))) {
		return []byte(markerSeen)
	}
	return []byte("unseen")
}
