package table_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/hudictl/hudictl/table"
)

func ExampleTable_Collect() {
	ctx, location := context.Background(), "mem://collect-example"
	write := func(csv string) {
		in := table.Input{Files: []string{"-"}, Stdin: strings.NewReader(csv), Format: "csv"}
		if _, err := table.Write(ctx, location, in, table.WriteOptions{Create: true}, table.Options{}); err != nil {
			log.Fatal(err)
		}
	}
	write("city,fare\nlima,25\nosaka,12\nlagos,31\n")
	trips, err := table.Open(ctx, location, table.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer trips.Close()

	query := table.CollectOptions{Columns: []string{"city"}, Where: "fare > 20"}
	printNewRows := func() {
		for batch, err := range trips.Collect(ctx, query) {
			if err != nil {
				log.Fatal(err)
			}
			if batch.Record.NumRows() > 0 {
				fmt.Println(batch.Record.Column(0))
			}
			query.Token = batch.Token // store it with the rows, to go on from here in another process
		}
	}
	printNewRows()
	write("city,fare\nchennai,40\n")
	printNewRows()
	// Output:
	// ["lima" "lagos"]
	// ["chennai"]
}
