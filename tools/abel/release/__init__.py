"""What leaves the checkout: boot images, and the licences of what they carry."""
