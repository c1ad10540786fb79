package main

func imageSettings() settingTable { return nil }
