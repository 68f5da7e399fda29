package slack

import (
	_ "bulkhead/gateway/telegram"        // want `adapters never import each other: move what they share to gateway`
	_ "bulkhead/gateway/telegram/markup" // want `adapters never import each other`
	_ "bulkhead/watchers"                // want `gateway/slack imports watchers, which is above it`
)
