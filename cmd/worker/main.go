// Command worker runs Postrider's actions and sends its callbacks. Run as many as you like.
package main

import "github.com/postrider/postrider"

func main() { postrider.Worker(nil) }
