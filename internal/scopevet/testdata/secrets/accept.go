package secrets

import _ "bulkhead/profiles"
