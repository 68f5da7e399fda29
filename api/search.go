package api

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"bulkhead/api/internal/param"
	"bulkhead/internal/fault"
	"bulkhead/internal/sessions"
	"bulkhead/profiles"
)

type conversationList struct {
	param.InProfile
	param.Paging
	Of string `query:"of" enum:"mine,others" default:"mine" doc:"For owners, others lists the platforms' and the chat tokens'"`
}

type conversationQuery struct {
	param.InProfile
	Words string `query:"q" maxLength:"1000" doc:"Words that one message must all have"`
	Limit int    `query:"limit" minimum:"1" maximum:"50" default:"20"`
}

type conversationHit struct {
	sessions.Conversation
	Seq     int64  `json:"seq" doc:"Of the latest message that matches"`
	Excerpt string `json:"excerpt"`
}

type conversationHits struct {
	Items    []conversationHit `json:"items" nullable:"false"`
	Complete bool              `json:"complete" doc:"False while some sessions are not indexed; ask again to cover more"`
}

func (s *Server) addSearch() {
	handle(s, route{method: http.MethodGet, path: profilePath + "/conversations", summary: "List sessions with their first words, the last active first",
		rule: forTalkers("conversation.list")}, s.listConversations)
	handle(s, route{method: http.MethodGet, path: profilePath + "/conversations/search", summary: "Search the sessions; a chat token gets only its own",
		rule: forTalkers("conversation.search")}, s.searchConversations)
}

func (s *Server) listConversations(ctx context.Context, in *conversationList) (*answer[page[sessions.Conversation]], error) {
	person := callOf(ctx).person()
	realm := realmOf(person)
	if in.Of == "others" {
		if person.Role != profiles.Owner {
			return nil, fault.New(fault.Forbidden, "forbidden", "only owners can list other people's conversations")
		}
		realm = ""
	}
	var after sessions.Mark
	if cursor := in.From(); cursor != "" {
		digits, id, _ := strings.Cut(cursor, ".")
		micros, err := strconv.ParseInt(digits, 10, 64)
		if err != nil || checkName("an id", id) != nil {
			return nil, fault.New(fault.Invalid, "invalid_cursor", "the cursor must be the `next` of an earlier page")
		}
		after = sessions.Mark{UpdatedAt: time.UnixMicro(micros), ID: id}
	}
	found, err := sessions.Latest(s.options.DB.Read(ctx), realm, after, in.Limit+1)
	return reply(pageOf(found, in.Limit, func(c sessions.Conversation) string { return fmt.Sprintf("%d.%s", c.UpdatedAt.UnixMicro(), c.ID) }), err)
}

func (s *Server) searchConversations(ctx context.Context, in *conversationQuery) (*answer[conversationHits], error) {
	excerpts, complete, err := s.options.Search.Excerpts(ctx, in.Words, in.Limit)
	if err != nil {
		return nil, err
	}
	person, hits := callOf(ctx).person(), conversationHits{Items: []conversationHit{}, Complete: complete}
	for _, excerpt := range excerpts {
		conversation, exists, err := sessions.Describe(s.options.DB.Read(ctx), excerpt.Session)
		if err != nil {
			return nil, err
		}
		// The index also gives a member the runs of their jobs, which are no sessions that they can open.
		if exists && (person.Role == profiles.Owner || conversation.Realm == realmOf(person)) {
			hits.Items = append(hits.Items, conversationHit{conversation, excerpt.Seq, excerpt.Text})
		}
	}
	return reply(hits, nil)
}
