package episodic

import "database/sql/driver"

// A Server is a PostgreSQL database that holds the record. Package
// episodic/postgres makes one.
type Server interface {
	// Connector opens connections whose search path is the schema.
	driver.Connector
	Schema() string
	// Connections is how many transactions one engine may run at once.
	Connections() int
}
