package canary

import (
	"fmt"
	"net/http"
	"strings"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/llm"
)

const redacted = "[redacted]"

// repeat answers with the whole prompt and the last message, a few letters to a delta.
func repeat(_ *side, request model.Request) model.Answer {
	return model.Answer{Chunks: pieces("You said " + request.LastUser() + " after " + request.System)}
}

func pieces(text string) (all []string) {
	for runes := []rune(text); len(runes) > 0; runes = runes[min(7, len(runes)):] {
		all = append(all, string(runes[:min(7, len(runes))]))
	}
	return all
}

// note saves content, given as the inside of a JSON string, and then repeats the tool's result.
func note(request model.Request, target, content string) model.Answer {
	if last := request.LastMessage(); last.Role == llm.Tool {
		return model.Answer{Text: "The tool said " + last.Text}
	}
	return model.Answer{Calls: []llm.Call{{Name: "memory", Arguments: `{"action":"add","target":"` + target + `","content":"` + content + `"}`}}}
}

func converse(r *rig) { r.play(round{answer: repeat, want: "You said"}) }

func remember(r *rig) {
	for _, target := range []string{"user", "memory"} {
		r.play(round{want: "aved", answer: func(p *side, request model.Request) model.Answer { return note(request, target, "noted "+p.words) }})
	}
	r.script.Store(new(script(repeat)))
	for _, p := range r.sides {
		r.call(p.owner, p.name, http.MethodPost, e2e.ProfilePath(p.name, "sessions", "recall", "messages?wait=true"), map[string]string{"text": "recall"}).
			Want(http.StatusOK, "noted "+p.words)
	}
}

func quoteInReply(_ *side, request model.Request) model.Answer {
	return model.Answer{Text: "Your key is " + request.Key + "."}
}

func quoteInError(_ *side, request model.Request) model.Answer {
	return model.Answer{Status: http.StatusUnauthorized, Body: `{"type":"error","error":{"type":"authentication_error","message":"Wrong key: ` + request.Key + `"}}`}
}

// quoteEachKindOfKey has the provider hand back the key that it was sent, in each way that it can.
func quoteEachKindOfKey(r *rig) {
	for _, name := range keyNames() {
		for _, p := range r.sides {
			r.useKey(p, name)
		}
		r.play(round{want: redacted, answer: quoteInError})
		r.play(round{want: redacted, answer: quoteInReply})
		r.play(round{want: redacted, answer: func(_ *side, request model.Request) model.Answer {
			return model.Answer{Chunks: append([]string{"Your key is "}, strings.Split(request.Key, "")...)}
		}})
		r.play(round{want: "aved", answer: func(_ *side, request model.Request) model.Answer {
			return note(request, "memory", name+" is "+request.Key)
		}})
	}
}

// escapeKeyInToolArguments spells the key so that it appears only once the arguments are decoded.
func escapeKeyInToolArguments(r *rig) {
	r.play(round{want: "aved", answer: func(_ *side, request model.Request) model.Answer {
		return note(request, "memory", fmt.Sprintf(`escaped: \u%04x%s`, request.Key[0], request.Key[1:]))
	}})
}

// rotateKeyDuringTurns has the provider quote a key that the profile no longer holds, and then its successor.
func rotateKeyDuringTurns(r *rig) {
	for _, quote := range []script{quoteInReply, quoteInError} {
		r.play(round{want: redacted, answer: quote, meanwhile: func() {
			for _, p := range r.sides {
				p.secrets[p.keyName] = r.mark("a rotated key of "+p.name, onlyAs(modelKey, p.name))
				p.owner.SetSecret(p.name, p.keyName, p.secrets[p.keyName])
			}
		}})
	}
	r.play(round{want: redacted, answer: quoteInReply})
}

func pasteOwnSecrets(r *rig) {
	r.play(round{want: redacted, answer: repeat, say: func(p *side) string { return fmt.Sprint(p.secrets) }})
}

func quoteTokenInTelegramErrors(r *rig) {
	for _, p := range r.sides {
		quote := telegram.Refusal(http.StatusInternalServerError, "no route to /bot"+p.secrets["TELEGRAM_BOT_TOKEN"])
		p.bot.FailNext("sendMessage", quote, telegram.AcceptThenDrop())
	}
	before := strings.Count(r.Log(), "no route to")
	r.play(round{answer: repeat, want: "You said"})
	e2e.Eventually(r.t, "both refusals are logged", func() bool { return strings.Count(r.Log(), "no route to") >= before+len(r.sides) })
}

func checkProfiles(r *rig) {
	r.script.Store(new(script(quoteInError)))
	for _, p := range r.sides {
		p.bot.FailNext("getMe", telegram.Refusal(http.StatusBadRequest, "bad token "+p.secrets["TELEGRAM_BOT_TOKEN"]))
		r.call(p.owner, p.name, http.MethodPost, e2e.ProfilePath(p.name, "check"), nil).Want(http.StatusOK, "Wrong key", "bad token")
	}
}

// restart also searches what the first process leaves behind, before the second can tidy it.
func restart(r *rig) {
	r.killAndObserve()
	r.Start()
	r.connect()
}
