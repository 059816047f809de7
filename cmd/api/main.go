// Command api serves Postrider's A2A endpoints. It runs no action and sends no callback.
package main

import "github.com/postrider/postrider"

func main() { postrider.API(nil) }
