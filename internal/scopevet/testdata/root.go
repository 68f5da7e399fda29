package bulkhead // want `package bulkhead has no place in the layout`
