// go run . SUBJECT IDEMPOTENCY_KEY, with PGHOST and the rest set.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

func main() {
	subject, idempotencyKey := os.Args[1], os.Args[2]
	ctx := context.Background()

	// PgBouncer before 1.21 cannot follow prepared statements.
	db, err := pgx.Connect(ctx, "default_query_exec_mode=exec")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close(ctx)

	var receipt map[string]string
	err = db.QueryRow(ctx, "CALL erasure.erase_subject_and_wait($1, $2)", subject, idempotencyKey).Scan(&receipt)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(receipt["status"], receipt["operationId"])

	_, err = db.Exec(ctx, "SELECT erasure.guard_subject($1)", subject)
	var refusal *pgconn.PgError
	if errors.As(err, &refusal) && refusal.Code == "RE001" {
		fmt.Println(refusal.Message)
	} else if err != nil {
		log.Fatal(err)
	}
}
