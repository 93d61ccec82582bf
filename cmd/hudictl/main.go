// Command hudictl writes, coordinates, repairs and reads Apache Hudi tables.
package main

import (
	"os"

	"github.com/hudictl/hudictl/commands"
)

func main() {
	os.Exit(commands.Main(nil))
}
