package contexts

import "context"

type theme struct{ Background string }

func accepted(ctx context.Context) string {
	_, cancel := context.WithCancel(ctx)
	defer cancel()
	context := theme{Background: "dark"}
	return context.Background
}
