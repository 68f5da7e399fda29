package telegram

import (
	_ "bulkhead/gateway"
	_ "bulkhead/gateway/telegram/markup"
)
